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

# Code for 8.0 also runs on 8.6 and 8.9, and the driver compiles the last for any later card.
known_cards = run_command(nvcc, '--list-gpu-code', check: false).stdout().split()
cards = []
foreach card : get_option('gpu_cards')
  if 'sm_' + card in known_cards
    cards += card
  else
    message('This nvcc cannot compile for compute capability', card)
  endif
endforeach

# A toolkit may also be too old for our options, or for this version of GCC and its headers.
obstacle = 'nvcc knows none of the compute capabilities in -Dgpu_cards; install CUDA 11.2 or later'
if cards.length() > 0
  empty_file = ['-x', 'cu', '/dev/null', '-o', meson.current_build_dir() / 'trial.cpp']
  trial = run_command(nvcc, nvcc_arguments, '-include=functional', '-cuda', empty_file, check: false)
  obstacle = trial.returncode() == 0 ? '' : 'nvcc fails: ' + trial.stderr()
endif
if obstacle != ''
  if get_option('cuda').enabled()
    error('The GPU module cannot be built, since', obstacle)
  endif
  warning('The GPU module is left out, since', obstacle)
  subdir_done()
endif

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
  'probe_batch.cu',
  'probe_match.cu',
  'probe_peaks.cu',
  'probe_preprocess.cu',
  'seeding.cu',
  'stretches.cu',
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
