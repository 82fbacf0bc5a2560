unit_tests += {'align': files('test_align.c')}
