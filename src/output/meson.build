sources += files(
  'cleanup.c',
  'directory.c',
  'directory_files.c',
  'edits.c',
  'export/klusters.c',
  'export/neuralynx.c',
  'export/phy.c',
  'export/phy_params.c',
  'export/tint.c',
  'export/view.c',
  'export/wave_clus.c',
  'export/writer.c',
  'file_writer.c',
  'manifest.c',
  'overwrite.c',
  'spikes_csv.c',
  'stored_result.c',
  'stream_directory.c',
  'units_csv.c',
)

subdir('report')
