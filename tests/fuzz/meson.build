# With -Dfuzzing=true libFuzzer drives each target. Otherwise it replays the inputs that are kept.
fuzzing = get_option('fuzzing')
harness = static_library(
  'harness',
  ['harness.c', 'fences.c', fuzzing ? 'mutator.c' : 'replay.c'],
  dependencies: core_dependency,
)
fences = '-Wl,--wrap=pool_take,--wrap=mapped_file_open,--wrap=mapped_file_free'

foreach name : ['model', 'readers', 'result', 'settings', 'stream']
  target = executable(
    name,
    name + '.c',
    link_whole: harness,
    dependencies: core_dependency,
    link_args: [fences] + (fuzzing ? ['-fsanitize=fuzzer'] : []),
  )
  if not fuzzing
    test('replay_' + name, target, args: meson.current_source_dir() / 'inputs' / (name + '-*'))
  endif
endforeach
