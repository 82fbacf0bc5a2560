unit_tests += {
  'address': files('test_address.c'),
}
