unit_tests += {
  'align': files('test_align.c'),
  'band_pass': files('test_band_pass.c'),
  'bimodality': files('test_bimodality.c'),
  'history': files('test_history.c'),
  'probe': files('test_probe.c'),
  'probe_verdicts': files('test_probe_verdicts.c'),
  'quality': files('test_quality.c'),
  'split_directions': files('test_split_directions.c'),
}
