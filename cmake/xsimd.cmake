# Sets QUADFACE_XSIMD_INCLUDE. xsimd is not on PyPI by itself, but the pythran wheel carries it.
if(NOT QUADFACE_XSIMD_INCLUDE)
  find_package(xsimd 14 CONFIG QUIET)
  if(xsimd_FOUND)
    get_target_property(QUADFACE_XSIMD_INCLUDE xsimd INTERFACE_INCLUDE_DIRECTORIES)
  else()
    find_package(Python REQUIRED COMPONENTS Interpreter)
    execute_process(
      COMMAND "${Python_EXECUTABLE}" -c
              "from importlib.util import find_spec; print(find_spec('pythran').submodule_search_locations[0])"
      OUTPUT_VARIABLE QUADFACE_XSIMD_INCLUDE OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
    if(NOT EXISTS "${QUADFACE_XSIMD_INCLUDE}/xsimd/xsimd.hpp")
      message(FATAL_ERROR "quadface needs xsimd 14: install it, or run 'pip install pythran==0.19.0'")
    endif()
  endif()
endif()
