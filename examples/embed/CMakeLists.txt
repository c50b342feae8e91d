cmake_minimum_required(VERSION 3.20)
project(failover LANGUAGES C)

find_package(keylane 0.1 REQUIRED)

add_executable(failover failover.c)
target_link_libraries(failover PRIVATE keylane::keylane)

add_executable(failover_static failover.c)
target_link_libraries(failover_static PRIVATE keylane::static)
