unit_tests += {'drift': files('test_drift.c'), 'peaks': files('test_peaks.c')}
