unit_tests += {
  'caller_array': files('test_caller_array.c'),
  'recording': files('test_recording.c'),
  'text': files('test_text.c'),
}

executable('dump_recording', 'dump_recording.c', dependencies: core_dependency)
