sources += files(
  'address_limit.c',
  'blas_hold.c',
  'cpu/align.c',
  'cpu/block.c',
  'cpu/classify.c',
  'cpu/cpu.c',
  'cpu/features.c',
  'cpu/isolation.c',
  'cpu/kernels.c',
  'cpu/label_sums.c',
  'cpu/lloyd.c',
  'cpu/mixture.c',
  'cpu/neighbours.c',
  'cpu/pass.c',
  'cpu/probe/batch.c',
  'cpu/probe/block.c',
  'cpu/probe/match.c',
  'cpu/probe/peaks.c',
  'cpu/probe/preprocess.c',
  'cpu/preprocess.c',
  'cpu/seeding.c',
  'device.c',
  'gpus.c',
  'match_bank.c',
  'match_waveform.c',
  'multi_gpu/cluster.c',
  'multi_gpu/features.c',
  'multi_gpu/host_m_step.c',
  'multi_gpu/shards.c',
  'multi_gpu/workers.c',
  'probe/artefacts.c',
  'probe/describe.c',
  'probe/extract.c',
  'probe/fit.c',
  'probe/layout.c',
  'probe/peaks.c',
  'probe/placement.c',
  'probe/plan.c',
  'probe/pursuit.c',
  'probe/timeline.c',
  'residual.c',
  'trace_devices.c',
)

kernel_sources = files(
  'cpu/kernels/correlate.c',
  'cpu/kernels/expect.c',
  'cpu/kernels/label.c',
  'cpu/kernels/moments.c',
  'cpu/kernels/nearest.c',
  'cpu/kernels/neighbours.c',
  'cpu/kernels/project.c',
  'cpu/kernels/minkowski_gradient.c',
  'cpu/kernels/table.c',
  'cpu/kernels/tile.c',
)

# kernels.c asks the processor for the same features.
x86_flags = {
  'avx2': ['-mavx2', '-mfma'],
  'avx512': ['-mavx2', '-mfma', '-mavx512f', '-mavx512dq', '-mavx512vl'],
}
instruction_sets = {'baseline': []}
built = configuration_data()
if host_machine.cpu_family() == 'x86_64'
  foreach instructions : get_option('instruction_sets')
    instruction_sets += {instructions: x86_flags[instructions]}
    built.set('KERNELS_' + instructions.to_upper(), true)
  endforeach
endif
configure_file(output: 'instruction_sets.h', configuration: built)

foreach instructions, flags : instruction_sets
  foreach precision, bytes : {'single': 4, 'double': 8}
    variant = instructions + '_' + precision
    kernel_libraries += static_library(
      'kernels_' + variant,
      kernel_sources + (precision == 'single' ? files('cpu/kernels/traces.c') : []),
      c_args: flags + [
        '-ffp-contract=fast',
        '-fopenmp-simd',
        '-DREAL_BYTES=@0@'.format(bytes),
        '-DVARIANT_NAME=' + variant,
      ],
      include_directories: includes,
      gnu_symbol_visibility: 'hidden',
      pic: true,
      override_options: some_optimization,
    )
  endforeach
endforeach
