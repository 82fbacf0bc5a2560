# Each folder adds to `unit_tests` a test's name and its files.
unit_tests = {}
subdir('base')
subdir('settings')
subdir('compute')
subdir('math')
subdir('stages')
subdir('rigs')
subdir('input')
subdir('output')

foreach name, files : unit_tests
  unit_test = executable('test_' + name, files, dependencies: [core_dependency, cmocka])
  test(name, unit_test, protocol: 'tap', env: {'CMOCKA_MESSAGE_OUTPUT': 'TAP'}, timeout: 300)
endforeach

shared_module('inject_faults', 'inject_faults.c')
