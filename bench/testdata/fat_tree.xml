<?xml version="1.0"?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<platform version="4.1">
  <zone id="world" routing="Full">
    <cluster id="tree" prefix="n" suffix="" radical="0-1023" speed="1Gf" bw="12.5GBps" lat="250ns"
             topology="FAT_TREE" topo_parameters="2;32,32;1,32;1,1"/>
  </zone>
</platform>
