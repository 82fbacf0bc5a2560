sources += files(
  'blas_hold.c',
  'block.c',
  'cards.c',
  'cpu.c',
  'cpu_lloyd.c',
  'cpu_mixture.c',
  'cpu_neighbours.c',
  'cpu_pca.c',
  'cpu_seeding.c',
  'device.c',
  'headroom.c',
  'kernels.c',
  'pass.c',
  'sharing/host_m_step.c',
  'sharing/lanes.c',
  'sharing/passes.c',
  'sharing/portions.c',
  'sharing/sources.c',
)

kernel_sources = files(
  'kernels/correlate.c',
  'kernels/expect.c',
  'kernels/label.c',
  'kernels/moments.c',
  'kernels/nearest.c',
  'kernels/neighbours.c',
  'kernels/project.c',
  'kernels/pulls.c',
  'kernels/table.c',
  'kernels/tile.c',
)

# kernels.c asks the processor for the same features.
instruction_sets = {'baseline': []}
if host_machine.cpu_family() == 'x86_64'
  instruction_sets += {
    'avx2': ['-mavx2', '-mfma'],
    'avx512': ['-mavx2', '-mfma', '-mavx512f', '-mavx512dq', '-mavx512vl'],
  }
endif

foreach instructions, flags : instruction_sets
  foreach precision, bytes : {'single': 4, 'double': 8}
    variant = instructions + '_' + precision
    kernel_libraries += static_library(
      'kernels_' + variant,
      kernel_sources,
      c_args: flags + [
        '-ffp-contract=fast',
        '-fopenmp-simd',
        '-DREAL_BYTES=@0@'.format(bytes),
        '-DVARIANT_NAME=' + variant,
      ],
      include_directories: includes,
      gnu_symbol_visibility: 'hidden',
      pic: true,
    )
  endforeach
endforeach
