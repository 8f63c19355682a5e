# Compiles kernel_sources for each instruction set of the target processor.
if(MSVC)
  # /RTC1, a default of debug builds, cannot be combined with /O2.
  string(REGEX REPLACE "/RTC[1csu]+" "" CMAKE_CXX_FLAGS_DEBUG "${CMAKE_CXX_FLAGS_DEBUG}")
endif()

function(quadface_add_kernels name)
  add_library(kernels_${name} OBJECT ${kernel_sources})
  target_include_directories(kernels_${name} PRIVATE cpp/include cpp/src)
  target_include_directories(kernels_${name} SYSTEM PRIVATE ${QUADFACE_XSIMD_INCLUDE})
  target_compile_definitions(kernels_${name} PRIVATE
    QUADFACE_TARGET=${name} QUADFACE_TARGET_${name} QUADFACE_TARGET_NAME="${name}")
  target_compile_options(kernels_${name} PRIVATE ${ARGN})
  # Unoptimised, these objects would export copies of inline library functions that use a wider
  # instruction set than their callers, so they are optimised in debug builds too.
  if(MSVC)
    target_compile_options(kernels_${name} PRIVATE /O2 /Ob2)
  else()
    # The kernels also reuse scratch memory for several element types.
    target_compile_options(kernels_${name} PRIVATE -O3 -fno-strict-aliasing)
  endif()
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    # This pass duplicates the sums of the byte products, which then spill out of registers.
    target_compile_options(kernels_${name} PRIVATE -fno-tree-pre)
  endif()
  target_sources(quadface PRIVATE $<TARGET_OBJECTS:kernels_${name}>)
endfunction()

# Ask the compiler: the host's processor is not the target's when cross-compiling.
include(CheckCXXSourceCompiles)
check_cxx_source_compiles("#if !defined(__x86_64__) && !defined(_M_X64)\n#error\n#endif\nint main() {}" QUADFACE_X86)
check_cxx_source_compiles("#if !defined(__aarch64__) && !defined(_M_ARM64)\n#error\n#endif\nint main() {}" QUADFACE_ARM64)

if(QUADFACE_X86)
  target_compile_definitions(quadface PRIVATE QUADFACE_X86)
  quadface_add_kernels(sse2)
  if(MSVC)
    quadface_add_kernels(avx2 /arch:AVX2)
    quadface_add_kernels(avx512 /arch:AVX512)
  else()
    quadface_add_kernels(avx2 -mavx2)
    quadface_add_kernels(avx512 -mavx512f -mavx512cd -mavx512dq -mavx512bw -mavx512vl
                                -mavx512ifma -mavx512vbmi -mavx512vnni -mprefer-vector-width=512)
  endif()
elseif(QUADFACE_ARM64)
  quadface_add_kernels(neon)
else()
  message(FATAL_ERROR "quadface runs on x86-64 and ARM64")
endif()
