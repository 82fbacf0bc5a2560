nvcc = find_program('nvcc', '/usr/local/cuda/bin/nvcc', required: get_option('cuda'))
if not nvcc.found()
  subdir_done()
endif

# The runtime comes from the toolkit of this nvcc, or from the system if a distribution packed it.
# cuBLAS and cuSOLVER are loaded when they are needed: see libraries.cuh.
toolkit = import('fs').parent(nvcc.full_path()) / '..'
runtime = compiler.find_library(
  'cudart_static',
  dirs: [toolkit / 'lib64', toolkit / 'lib', '/usr/local/cuda/lib64'],
  required: get_option('cuda'),
)
if not runtime.found()
  subdir_done()
endif
cuda_libraries = [runtime, dependency('dl'), dependency('openmp'), dependency('threads')]

nvcc_arguments = [
  '-std=c++17',
  '-O3',
  '--threads=0',
  '-Xcompiler=-fPIC,-fopenmp,-Wall,-Wextra',
  '-I' + meson.project_source_root() / 'src',
]

# Code for 8.0 also runs on 8.6 and 8.9.
cards = get_option('gpu_cards')
foreach card : cards
  nvcc_arguments += '-gencode=arch=compute_@0@,code=sm_@0@'.format(card)
endforeach
nvcc_arguments += '-gencode=arch=compute_@0@,code=compute_@0@'.format(cards[-1])

# Meson's own CUDA support does not rebuild after a change to a header; a depfile does.
cuda_objects = []
foreach source : files(
  'classify.cu',
  'features.cu',
  'isolation.cu',
  'label_sums.cu',
  'lloyd.cu',
  'mixture.cu',
  'module.cu',
  'neighbours.cu',
  'partials.cu',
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

library_path = ':'.join([toolkit / 'lib64', toolkit / 'lib'])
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
  install_dir: module_directory,
  build_rpath: library_path,
  install_rpath: library_path,
)
