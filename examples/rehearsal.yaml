# The simulated belt, driving Modbus on this machine. examples/plc.py is its other half.
belt: {direction: right, lanes: 3}
simulator: {fruit: 1000, run_on: 1}
sorter:
  rehearse: true
  modbus_port: 5020
  view_mm: 900
  gates:
    - {outlets: recheck, distance_mm: 700}
    - {outlets: bad, distance_mm: 900}
    - {outlets: medium, distance_mm: 1100}
