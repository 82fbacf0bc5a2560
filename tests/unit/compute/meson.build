unit_tests += {
  'block': files('test_block.c', 'reference.c', 'trial.c'),
  'device': files('test_device.c'),
  'pass': files('test_pass.c'),
  'traces': files('test_traces.c'),
  'wires': files('test_wires.c'),
}

# The GPU module is looked for in cuda/ beside the program that wants it.
link_cuda_folder = ['ln', '-sfn', meson.project_build_root() / 'cuda']
run_command(link_cuda_folder, meson.current_build_dir() / 'cuda', check: true)

# Most of this test's time goes into its own references, so only the library is sanitized.
test_operations = executable(
  'test_operations',
  'test_operations.c',
  'cases_align.c',
  'cases_classify.c',
  'cases_kmeans.c',
  'cases_mixture.c',
  'cases_neighbours.c',
  'cases_pca.c',
  'mock_gpu.c',
  'reference.c',
  'trial.c',
  dependencies: [core_dependency, cmocka],
  c_args: get_option('b_sanitize') == 'none' ? [] : '-fno-sanitize=all',
  override_options: some_optimization,
)
test('operations', test_operations, timeout: 300)
test('operations_gpu', test_operations, args: 'gpu', suite: 'gpu', timeout: 600)
test_probe = executable('test_probe', 'test_probe.c', dependencies: [core_dependency, cmocka])
test('probe_operations', test_probe, protocol: 'tap', env: {'CMOCKA_MESSAGE_OUTPUT': 'TAP'})
test('probe_operations_gpu', test_probe, args: 'gpu', suite: 'gpu')
executable('test_huge', 'test_huge.c', dependencies: [core_dependency, cmocka])

# Tests of whole commands put this beside a copy of the program, in the GPU module's place.
shared_module('mock_gpu', 'mock_gpu.c', dependencies: core_dependency)
