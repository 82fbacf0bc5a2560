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
  'nwb/hdf5_library.c',
  'nwb/session.c',
  'nwb/values.c',
  'nwb/write.c',
  'open_ephys/find.c',
  'open_ephys/open_ephys.c',
  'raw.c',
  'segments.c',
  'text/dialect.c',
  'text/heading.c',
  'text/line.c',
  'text/text.c',
)

# These are loaded only when needed, by the names that linking would have recorded.
foreach name : ['hdf5', 'matio']
  folder = found[name].get_variable('libdir', default_value: '')
  if folder == ''
    folder = run_command('pkg-config', '--libs-only-L', name, check: true).stdout().strip().substring(2)
  endif
  headers = run_command('objdump', '-p', folder / 'lib@0@.so'.format(name), check: true).stdout()
  configure_file(
    output: name + '_file_name.h',
    configuration: {name.to_upper() + '_FILE_NAME': '"@0@"'.format(headers.split('SONAME')[1].split()[0])},
  )
endforeach
