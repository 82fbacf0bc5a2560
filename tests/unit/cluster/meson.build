unit_tests += {'drift': files('test_drift.c'), 'peaks': files('test_peaks.c')}
unit_tests += {'iteration': files('test_iteration.c')}
