package io.verbena.provider.tcp;

import io.verbena.provider.soft.DeviceCounters;
import java.util.concurrent.atomic.AtomicLong;

/** The counters of the {@code tcp} device. */
final class TcpCounters extends DeviceCounters {
    final AtomicLong bytesSent = newCounter("bytes.sent");
    final AtomicLong bytesReceived = newCounter("bytes.received");
    final AtomicLong acknowledgements = newCounter("responder.acknowledgements");
    final AtomicLong receiveWaits = newCounter("responder.receive_waits");
    final AtomicLong creditWaits = newCounter("requester.credit_waits");
    final AtomicLong timeouts = newCounter("requester.timeouts");
    final AtomicLong badFrames = newCounter("dropped.bad_frame");
    final AtomicLong forbidden = newCounter("dropped.forbidden");
}
