# Each folder adds its files to `sources`; the kernel variants come as `kernel_libraries`.
sources = []
kernel_libraries = []
subdir('base')
subdir('types')
subdir('settings')
subdir('compute')
subdir('math')
subdir('stages')
subdir('formats')
subdir('rigs')
subdir('input')
subdir('model')
subdir('pipeline')
subdir('output')
subdir('commands')

# The unit tests reach internal functions through this archive.
core = static_library(
  'core',
  sources,
  include_directories: includes,
  dependencies: libraries,
  link_whole: kernel_libraries,
  gnu_symbol_visibility: 'hidden',
  pic: true,
)
core_dependency = declare_dependency(
  link_with: core,
  include_directories: includes,
  dependencies: libraries,
)

subdir('cli')
subdir('base/mpi')
