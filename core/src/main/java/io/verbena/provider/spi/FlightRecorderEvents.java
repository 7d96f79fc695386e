package io.verbena.provider.spi;

import java.util.List;
import jdk.jfr.Category;
import jdk.jfr.Description;
import jdk.jfr.Event;
import jdk.jfr.FlightRecorder;
import jdk.jfr.Label;
import jdk.jfr.Name;
import jdk.jfr.StackTrace;

/** Records Verbena's JFR events. Loading an event class is slow, so none loads until Flight Recorder has started. */
public final class FlightRecorderEvents {
    private FlightRecorderEvents() {}

    /** Records a Connect event, and also a Fallback event if better paths were skipped. */
    public static void connected(String transport, Object peer, String device, List<String> passedOver) {
        if (!FlightRecorder.isInitialized()) return;
        Connect.commit(transport, peer, device);
        if (!passedOver.isEmpty()) Fallback.commit(transport, peer, device, passedOver);
    }

    public static void failed(String transport, Object peer, Exception cause) {
        if (FlightRecorder.isInitialized()) Failure.commit(transport, peer, cause);
    }

    public static void timedOut(String layer, Object path) {
        if (FlightRecorder.isInitialized()) Timeout.commit(layer, path);
    }

    @Name("io.verbena.Connect")
    @Label("Connect")
    @Category("Verbena")
    @StackTrace(false)
    static final class Connect extends Event {
        @Label("Transport")
        String transport = "";

        @Label("Peer")
        String peer = "";

        @Label("Device")
        String device = "";

        static void commit(String transport, Object peer, String device) {
            var event = new Connect();
            event.transport = transport;
            event.peer = peer.toString();
            event.device = device;
            event.commit();
        }
    }

    @Name("io.verbena.Fallback")
    @Label("Fallback")
    @Description("A connection has not got the best path")
    @Category("Verbena")
    @StackTrace(false)
    static final class Fallback extends Event {
        @Label("Transport")
        String transport = "";

        @Label("Peer")
        String peer = "";

        @Label("Device")
        String device = "";

        @Label("Reasons")
        String reasons = "";

        static void commit(String transport, Object peer, String device, List<String> passedOver) {
            var event = new Fallback();
            event.transport = transport;
            event.peer = peer.toString();
            event.device = device;
            event.reasons = String.join("; ", passedOver);
            event.commit();
        }
    }

    @Name("io.verbena.Failure")
    @Label("Failure")
    @Description("A connection has broken, or could not be made")
    @Category("Verbena")
    @StackTrace(false)
    static final class Failure extends Event {
        @Label("Transport")
        String transport = "";

        @Label("Peer")
        String peer = "";

        @Label("Cause")
        String cause = "";

        static void commit(String transport, Object peer, Exception cause) {
            var event = new Failure();
            event.transport = transport;
            event.peer = peer.toString();
            event.cause = String.valueOf(cause.getMessage());
            event.commit();
        }
    }

    @Name("io.verbena.RetransmissionTimeout")
    @Label("Retransmission Timeout")
    @Category("Verbena")
    @StackTrace(false)
    static final class Timeout extends Event {
        @Label("Layer")
        String layer = "";

        @Label("Path")
        String path = "";

        static void commit(String layer, Object path) {
            var event = new Timeout();
            if (!event.isEnabled()) return;
            event.layer = layer;
            event.path = path.toString();
            event.commit();
        }
    }
}
