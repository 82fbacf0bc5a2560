run_command(link_cuda_folder, meson.current_build_dir() / 'cuda', check: true)

executable('bench_passes', 'bench_passes.c', 'workloads.c', dependencies: core_dependency)
executable('stream_round_trip', 'stream_round_trip.c')
