nvcc = find_program('nvcc', '/usr/local/cuda/bin/nvcc', required: get_option('cuda'))
if not nvcc.found()
  subdir_done()
endif

# The libraries come from the toolkit of this nvcc, or from the system if a distribution packed it.
toolkit = import('fs').parent(nvcc.full_path()) / '..'
cuda_libraries = [dependency('dl'), dependency('openmp'), dependency('threads')]
foreach name : ['cudart_static', 'cublas', 'cusolver']
  library = compiler.find_library(
    name,
    dirs: [toolkit / 'lib64', toolkit / 'lib', '/usr/local/cuda/lib64'],
    required: get_option('cuda'),
  )
  if not library.found()
    subdir_done()
  endif
  cuda_libraries += library
endforeach

# Code for 8.0 also runs on 8.6 and 8.9. Cards after 9.0 compile the PTX.
nvcc_arguments = [
  '-std=c++17',
  '-O3',
  '--threads=0',
  '-gencode=arch=compute_75,code=sm_75',
  '-gencode=arch=compute_80,code=sm_80',
  '-gencode=arch=compute_90,code=[sm_90,compute_90]',
  '-Xcompiler=-fPIC,-fopenmp,-Wall,-Wextra',
  '-I' + meson.project_source_root() / 'src',
]

# Meson's own CUDA support does not rebuild after a change to a header; a depfile does.
cuda_objects = []
foreach source : files(
  'lloyd.cu',
  'mixture.cu',
  'module.cu',
  'neighbours.cu',
  'partials.cu',
  'reduction.cu',
  'seeding.cu',
  'transfer.cu',
)
  cuda_objects += custom_target(
    input: source,
    output: '@BASENAME@.o',
    depfile: '@BASENAME@.d',
    command: [nvcc, nvcc_arguments, '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@'],
  )
endforeach

shared_module(
  'spikesieve-cuda',
  cuda_objects,
  dependencies: cuda_libraries,
  link_language: 'c',
  link_args: [
    '-lstdc++',
    '-lm',
    '-lrt',
    '-Wl,--no-undefined',
    '-Wl,--version-script=' + meson.current_source_dir() / 'exports.map',
  ],
  link_depends: 'exports.map',
  install: true,
  install_dir: get_option('libdir') / 'spikesieve',
  install_rpath: toolkit / 'lib64',
)
