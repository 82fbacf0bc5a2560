sources += files(
  'axona.c',
  'binary.c',
  'blackrock/nev.c',
  'blackrock/nsx.c',
  'block_cache.c',
  'dataset.c',
  'format.c',
  'intan/header.c',
  'intan/intan.c',
  'klusters/klusters.c',
  'klusters/xml.c',
  'matlab/check.c',
  'matlab/matio_library.c',
  'matlab/matlab.c',
  'matlab/variables.c',
  'neuralynx/header.c',
  'neuralynx/recording.c',
  'neuralynx/spikes.c',
  'neuropixels.c',
  'npy.c',
  'nwb/choice.c',
  'nwb/clock.c',
  'nwb/electrodes.c',
  'nwb/hdf5_library.c',
  'nwb/nwb.c',
  'nwb/series.c',
  'nwb/session.c',
  'nwb/values.c',
  'nwb/write.c',
  'open_ephys/recording.c',
  'open_ephys/settings.c',
  'open_ephys/spikes.c',
  'plexon/plx.c',
  'plexon/recording.c',
  'plexon/spikes.c',
  'raw.c',
  'segments.c',
  'spikeglx/meta.c',
  'spikeglx/mtscomp.c',
  'spikeglx/spikeglx.c',
  'text/dialect.c',
  'text/heading.c',
  'text/line.c',
  'text/text.c',
  'stream_spikes.c',
  'unsupported.c',
  'xml_file.c',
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
