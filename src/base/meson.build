sources += files(
  'algebra.c',
  'error.c',
  'dynamic_array.c',
  'interrupt.c',
  'json_build.c',
  'json_fields.c',
  'json_file.c',
  'mapped_file.c',
  'memory.c',
  'module.c',
  'observer.c',
  'parallel.c',
  'print_number.c',
  'random.c',
  'ranks.c',
  'select.c',
  'subprocess.c',
  'task.c',
  'thread_pool.c',
)

configure_file(
  output: 'install_paths.h',
  configuration: {
    'BINARY_DIRECTORY': '"@0@"'.format(get_option('bindir')),
    'MODULES_IN_PREFIX': '"@0@"'.format(system_module_directory),
    'MODULE_DIRECTORY': '"@0@"'.format(get_option('prefix') / system_module_directory),
  },
)
