cmake_minimum_required(VERSION 3.24)
project(classify LANGUAGES CXX)

find_package(quadface 0.2 REQUIRED)
add_executable(classify classify.cpp)
target_link_libraries(classify PRIVATE quadface::quadface)
