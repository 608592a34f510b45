cmake_minimum_required(VERSION 3.25)
project(application C)

find_package(ortwise 0.1 REQUIRED COMPONENTS c)
add_executable(application ../../../examples/embed.c)
target_link_libraries(application PRIVATE ortwise::c)
