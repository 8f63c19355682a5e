cmake_minimum_required(VERSION 3.24)
project(quadface VERSION 0.2.0 LANGUAGES CXX)

option(QUADFACE_TESTS "Build the core's tests and benchmark" OFF)
option(QUADFACE_WERROR "Treat warnings as errors" OFF)
if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release)
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_COMPILE_WARNING_AS_ERROR ${QUADFACE_WERROR})
if(MSVC)
  add_compile_options(/W3 /fp:precise /D_CRT_SECURE_NO_WARNINGS)
else()
  # A fused multiply-add rounds differently, and results must not depend on the processor.
  # The other two change no result; they let loops with a square root or a conditional vectorise.
  add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wconversion
                      -ffp-contract=off -fno-math-errno -fno-trapping-math)
endif()

find_package(Threads REQUIRED)
include(cmake/xsimd.cmake)

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS cpp/src/*.cpp)
file(GLOB kernel_sources CONFIGURE_DEPENDS cpp/src/simd/*target.cpp)
list(REMOVE_ITEM core_sources ${kernel_sources})
add_library(quadface STATIC ${core_sources})
add_library(quadface::quadface ALIAS quadface)
target_compile_features(quadface PUBLIC cxx_std_20)
target_include_directories(quadface PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/cpp/include> $<INSTALL_INTERFACE:include>)
target_include_directories(quadface PRIVATE cpp/src)
target_include_directories(quadface SYSTEM PRIVATE ${QUADFACE_XSIMD_INCLUDE})
target_link_libraries(quadface PRIVATE Threads::Threads)
include(cmake/kernels.cmake)

if(SKBUILD)
  find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
  find_package(pybind11 3.1 CONFIG REQUIRED)
  file(GLOB binding_sources CONFIGURE_DEPENDS cpp/bindings/*.cpp)
  # No link-time optimisation: it could move code between instruction sets.
  pybind11_add_module(_core NO_EXTRAS ${binding_sources})
  target_link_libraries(_core PRIVATE quadface)
  install(TARGETS _core DESTINATION quadface)
else()
  include(cmake/install.cmake)
endif()

if(QUADFACE_TESTS)
  enable_testing()
  add_subdirectory(tests/cpp)
endif()
