sources += files(
  'algebra.c',
  'crew.c',
  'error.c',
  'grid.c',
  'json_build.c',
  'matrix.c',
  'memory.c',
  'module.c',
  'observer.c',
  'random.c',
  'ranks.c',
  'rows.c',
  'select.c',
  'settings.c',
  'settings_file.c',
  'settings_grid.c',
  'settings_syntax.c',
  'settings_table.c',
  'settings_value.c',
  'settings_write.c',
  'source.c',
)

configure_file(
  output: 'install_paths.h',
  configuration: {
    'BINARY_DIRECTORY': '"@0@"'.format(get_option('bindir')),
    'MODULES_IN_PREFIX': '"@0@"'.format(system_module_directory),
    'MODULE_DIRECTORY': '"@0@"'.format(get_option('prefix') / system_module_directory),
  },
)
