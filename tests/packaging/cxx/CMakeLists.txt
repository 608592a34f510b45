cmake_minimum_required(VERSION 3.25)
project(application CXX)

find_package(ortwise 0.1 REQUIRED)
add_executable(application main.cc)
target_link_libraries(application PRIVATE ortwise::ortwise)
