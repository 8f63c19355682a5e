# What find_package(quadface) needs.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(config_directory ${CMAKE_INSTALL_LIBDIR}/cmake/quadface)
install(TARGETS quadface EXPORT quadface-targets)
install(DIRECTORY cpp/include/ DESTINATION include)
install(EXPORT quadface-targets NAMESPACE quadface:: DESTINATION ${config_directory})
write_basic_package_version_file(quadface-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/quadface-config.cmake ${PROJECT_BINARY_DIR}/quadface-config-version.cmake
        DESTINATION ${config_directory})
