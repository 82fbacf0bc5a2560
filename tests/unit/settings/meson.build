unit_tests += {
  'settings': files('test_settings.c'),
}
