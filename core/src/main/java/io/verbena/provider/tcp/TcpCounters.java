package io.verbena.provider.tcp;

import io.verbena.provider.soft.DeviceCounters;
import java.util.concurrent.atomic.AtomicLong;

/** The counters of the {@code tcp} device. */
final class TcpCounters extends DeviceCounters {
    final AtomicLong bytesSent = newCounter("bytes.sent", "Bytes written to sockets");
    final AtomicLong bytesReceived = newCounter("bytes.received", "Bytes read from sockets");
    final AtomicLong acknowledgements = newCounter("responder.acknowledgements", "Acknowledgements sent");
    final AtomicLong receiveWaits =
            newCounter("responder.receive_waits", "Times that a request had to wait for a receive");
    final AtomicLong creditWaits =
            newCounter("requester.credit_waits", "Times that a request waited at its sender for the peer's receives");
    final AtomicLong timeouts = newCounter("requester.timeouts", "Peers given up for their silence");
    final AtomicLong badFrames = newCounter("dropped.bad_frame", "Frames that broke the protocol");
    final AtomicLong forbidden = newCounter("dropped.forbidden", "WRITEs with a wrong key, or outside their region");
}
