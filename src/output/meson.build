sources += files(
  'cleanup.c',
  'directory.c',
  'export/klusters.c',
  'export/neuralynx.c',
  'export/phy.c',
  'export/phy_params.c',
  'export/tint.c',
  'export/view.c',
  'export/wave_clus.c',
  'export/writer.c',
  'manifest.c',
  'overwrite.c',
  'stored_result.c',
  'stream_directory.c',
  'units_csv.c',
)

subdir('report')
