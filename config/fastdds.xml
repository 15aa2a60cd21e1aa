<?xml version="1.0" encoding="UTF-8"?>
<!-- Fast DDS settings for the nodes of a simulation. -->
<profiles xmlns="http://www.eprosima.com">
  <participant profile_name="temd3_simulation" is_default_profile="true">
    <rtps>
      <!-- Listen on UDP alone. A killed node leaves its shared-memory port behind, and the next node to take that
           port can be deaf for seconds, or for good. -->
      <defaultUnicastLocatorList>
        <locator><udpv4/></locator>
      </defaultUnicastLocatorList>
      <!-- Nodes that miss each other's first announcements meet at the next, which by default is 3 s later.
           A bridge starts a second or two before its learner, so it announces itself often for the first three. -->
      <builtin>
        <discovery_config>
          <leaseAnnouncement><sec>0</sec><nanosec>500000000</nanosec></leaseAnnouncement>
          <initialAnnouncements>
            <count>60</count>
            <period><sec>0</sec><nanosec>50000000</nanosec></period>
          </initialAnnouncements>
        </discovery_config>
      </builtin>
    </rtps>
  </participant>
</profiles>
