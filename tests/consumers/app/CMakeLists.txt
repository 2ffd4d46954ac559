cmake_minimum_required(VERSION 3.16)
project(consumer CXX)

find_package(isotrace ${WANTED_VERSION} REQUIRED)
add_executable(runtime runtime.cc)
target_link_libraries(runtime PRIVATE isotrace::isotrace)
