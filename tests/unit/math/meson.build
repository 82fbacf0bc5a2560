unit_tests += {
  'drift': files('test_drift.c'),
  'iteration': files('test_iteration.c'),
  'pca': files('test_pca.c'),
}
