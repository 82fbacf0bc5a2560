sources += files(
  'axona.c',
  'binary.c',
  'blackrock.c',
  'dataset.c',
  'format.c',
  'intan.c',
  'klusters/klusters.c',
  'klusters/xml.c',
  'matlab/check.c',
  'matlab/matio_library.c',
  'matlab/matlab.c',
  'matlab/variables.c',
  'neuralynx/header.c',
  'neuralynx/spikes.c',
  'neuralynx/trace.c',
  'npy.c',
  'open_ephys/find.c',
  'open_ephys/open_ephys.c',
  'raw.c',
  'segments.c',
  'text/dialect.c',
  'text/heading.c',
  'text/line.c',
  'text/text.c',
)

# matio is loaded by the name that linking would have recorded: see matlab/matio_library.h.
matio_file = matio.get_variable('libdir') / 'libmatio.so'
matio_headers = run_command('objdump', '-p', matio_file, check: true).stdout()
configure_file(
  output: 'matio_file_name.h',
  configuration: {'MATIO_FILE_NAME': '"@0@"'.format(matio_headers.split('SONAME')[1].split()[0])},
)
