cmake_minimum_required(VERSION 3.16)
project(user C)

find_package(fabsync 1.0 REQUIRED)

add_executable(publisher publisher.c)
target_link_libraries(publisher fabsync::fabsync)

add_executable(replica replica.c)
if(WIN32)
    target_link_libraries(replica fabsync::fabsync)
else()
    target_link_libraries(replica fabsync::static)
endif()
