description: |
  RFC 2544 on the IP router: throughput, latency, frame loss rate and back-to-back frames.
  The durations are the RFC's, so it takes many hours. The report lists every departure from the RFC.

testbed: local

factors:
  size: [64, 128, 256, 512, 1024, 1280, 1518]

variables:
  both_ways: true

# The RFC asks for 20 latency trials, and for the rest once.
repeats: 20

dut: click/router-both-ways.click

traffic:
  size: ${size}
  flows: 256
  bidirectional: ${both_ways}

drain: 2s
rest: 5s

measures:
  throughput: {repeats: 1}
  latency: {duration: 120s, loads: 100%, of: throughput}
  frame_loss: {repeats: 1}
  back_to_back: {repeats: 1, of: throughput}

figures:
  - {name: throughput, kind: throughput, title: Throughput (section 26.1)., metric: throughput_mpps, x: size}
  - {name: latency, kind: line, title: Latency at the throughput rate (section 26.2)., metric: [latency_mean_us, latency_p99_us], measure: latency, x: size}
  - name: frame-loss
    kind: line
    title: Frame loss rate (section 26.3).
    metric: loss_percent
    measure: frame_loss
    x: load
    series: size
    x_range: [0, 100]
    y_range: [0, 100]
  - {name: back-to-back, kind: line, title: Back-to-back frames (RFC 9004)., metric: [burst_frames, corrected_buffer_us], x: size}
