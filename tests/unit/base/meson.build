unit_tests += {
  'algebra': files('test_algebra.c'),
  'select': files('test_select.c'),
}
