# DPDK's ABI number rises with each November release.
release = dpdk.version().split('.')
abi = release[0].to_int() + (release[1] == '11' ? 1 : 0)

shared_core = []
foreach path : sources
  reads_input = path in ['lang/address.c', 'lang/error.c', 'lang/input.c', 'lang/names.c', 'lang/number.c', 'lang/text.c']
  if reads_input or path == 'net/link.c' or (path.startswith('traffic/') and path != 'traffic/elements.c')
    shared_core += '..' / path
  endif
endforeach

# Symbols are hidden because weir-dp exports its own copy of the same code.
replay = {
  'include_directories': '..',
  'gnu_symbol_visibility': 'hidden',
  'install': true,
  'install_dir': shared_files,
}
shared_library('weir-replay', 'preload.c', c_args: f'-DETHDEV_LIBRARY="librte_ethdev.so.@abi@"', kwargs: replay)
shared_library(
  'weir-replay-ports',
  ['control.c', 'ports.c'] + shared_core,
  # Link-time optimization makes each burst function one piece, which saves about a cycle a packet.
  override_options: ['b_lto=' + (get_option('optimization') == '3').to_string()],
  dependencies: libraries,
  kwargs: replay,
)
