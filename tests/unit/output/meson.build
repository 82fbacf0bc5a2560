unit_tests += {
  'directory': files('test_directory.c'),
}
