package io.verbena.sockets;

import java.lang.management.ManagementFactory;
import java.util.Map;
import javax.management.JMException;
import javax.management.ObjectName;
import javax.management.StandardMBean;

/** Shows the counters in JMX. It is a class of its own, because a JVM may lack the management module. */
final class CountersBean implements VerbenaSockets.CountersMXBean {
    private final SocketCounters counters;

    private CountersBean(SocketCounters counters) {
        this.counters = counters;
    }

    static void register(SocketCounters counters) {
        try {
            var bean = new StandardMBean(new CountersBean(counters), VerbenaSockets.CountersMXBean.class, true);
            ManagementFactory.getPlatformMBeanServer()
                    .registerMBean(bean, new ObjectName("io.verbena.sockets:type=Counters"));
        } catch (JMException _) {
            // Another copy of this class has the name.
        }
    }

    @Override
    public Map<String, Long> getCounters() {
        return counters.snapshot();
    }
}
