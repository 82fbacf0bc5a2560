unit_tests += {'quality': files('test_quality.c')}
