package io.verbena.messaging;

import io.verbena.internal.metrics.CounterSchema;
import io.verbena.internal.pool.Adapter;
import io.verbena.internal.runtime.ConnectionGauges;
import java.util.Objects;
import java.util.function.ToLongFunction;
import java.util.stream.Stream;

/** Defines the counters of one connection. */
final class SessionCounters {
    static final CounterSchema<Session> COUNTERS = CounterSchema.<Session>empty()
            .count(
                    "messages.accepted",
                    "Messages accepted for sending, requests and replies included",
                    ofSenders(it -> it.accepted))
            .count(
                    "messages.succeeded",
                    "Messages that reached the peer's endpoint",
                    ofSenders(it -> it.completed - it.failed))
            .count(
                    "messages.failed",
                    "Messages that were refused, given up or lost with their connection",
                    ofSenders(it -> it.failed))
            .count(
                    "messages.back_pressured",
                    "Attempts to send that met a full queue",
                    ofSenders(it -> it.backPressured))
            .count("messages.received", "Messages delivered to this end", ofFlows(it -> it.receiver.delivered))
            .count("bytes.accepted", "Bytes of the messages accepted for sending", ofSenders(it -> it.bytesAccepted))
            .count(
                    "bytes.received",
                    "Bytes of the messages delivered to this end",
                    ofFlows(it -> it.receiver.bytesDelivered))
            .level(
                    "bytes.held",
                    "Memory for received messages that cannot be delivered yet",
                    ofFlows(it -> it.receiver.backlog.memoryBytes()))
            .count("frames.sent", "Frames sent, each with one or more records", ofFlows(it -> it.sender.framesSent()))
            .count("keep_alives.sent", "Checks that a silent peer is alive", it -> it.keepAlives)
            .and(ConnectionGauges.of((it, kind) -> isConnectedOn(it, kind) ? 1 : 0));

    private SessionCounters() {}

    private static ToLongFunction<Session> ofSenders(ToLongFunction<MessageSender> counter) {
        return it -> counter.applyAsLong(it.sender) + (it.replies == null ? 0 : counter.applyAsLong(it.replies.sender));
    }

    private static ToLongFunction<Session> ofFlows(ToLongFunction<MessageFlow> counter) {
        return it -> Stream.of(it.messages, it.replies)
                .filter(Objects::nonNull)
                .mapToLong(counter)
                .sum();
    }

    private static boolean isConnectedOn(Session session, Adapter.Kind kind) {
        return session.path() != null
                && !session.state().hasEnded()
                && session.channel().adapter().kind == kind;
    }
}
