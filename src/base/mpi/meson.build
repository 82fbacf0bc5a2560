# A module, so that an ordinary start neither loads nor needs libmpi.
mpi = dependency('mpi', language: 'c', required: get_option('mpi'))
if mpi.found()
  shared_module(
    'spikesieve-mpi',
    'exchange.c',
    include_directories: includes,
    dependencies: mpi.as_system(),
    install: true,
    install_dir: module_directory,
  )
endif
