unit_tests += {
  'caller_array': files('test_caller_array.c'),
  'recording': files('test_recording.c'),
  'text': files('test_text.c'),
}
