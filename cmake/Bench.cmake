# The programs that `make bench` measures with. They are built only when asked for.
foreach(name load provider)
  add_executable(bench_${name} EXCLUDE_FROM_ALL bench/cost/${name}.c)
  target_link_libraries(bench_${name} PRIVATE core)
endforeach()

add_executable(scheduler_cost EXCLUDE_FROM_ALL bench/scheduler_cost.c)
target_link_libraries(scheduler_cost PRIVATE core)

add_custom_target(benchmarks DEPENDS bench_turns bench_load bench_provider scheduler_cost)

# `swarm` plays a scenario against any gateway, for `make scenarios` and the end-to-end tests.
add_executable(swarm bench/scenarios/swarm.c)
target_link_libraries(swarm PRIVATE core)

# Preloaded into the gateway by `make bench-admin`.
add_library(bench_turns MODULE EXCLUDE_FROM_ALL bench/admin/turns.c)
target_link_libraries(bench_turns PRIVATE ${CMAKE_DL_LIBS})
