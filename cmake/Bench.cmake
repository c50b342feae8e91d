# The programs that `make bench` measures with. They are built only when asked for.
foreach(name load provider)
  add_executable(bench_${name} EXCLUDE_FROM_ALL bench/cost/${name}.c)
  target_link_libraries(bench_${name} PRIVATE core)
endforeach()

add_executable(scheduler_cost EXCLUDE_FROM_ALL bench/scheduler_cost.c)
target_link_libraries(scheduler_cost PRIVATE core)

add_custom_target(benchmarks DEPENDS bench_load bench_provider scheduler_cost)

# `swarm` plays a scenario against any gateway, for `make scenarios` and the end-to-end tests.
add_executable(swarm bench/scenarios/swarm.c)
target_link_libraries(swarm PRIVATE core)
