package io.verbena.verbs;

import static io.verbena.base.QueuePairAttributes.Name.ACCESS;
import static io.verbena.base.QueuePairAttributes.Name.DESTINATION_QUEUE_PAIR;
import static io.verbena.base.QueuePairAttributes.Name.MIN_RNR_TIMER;
import static io.verbena.base.QueuePairAttributes.Name.PARTITION_KEY_INDEX;
import static io.verbena.base.QueuePairAttributes.Name.PATH_MTU;
import static io.verbena.base.QueuePairAttributes.Name.PORT;
import static io.verbena.base.QueuePairAttributes.Name.QUEUE_KEY;
import static io.verbena.base.QueuePairAttributes.Name.RECEIVE_PSN;
import static io.verbena.base.QueuePairAttributes.Name.REQUESTER_READ_DEPTH;
import static io.verbena.base.QueuePairAttributes.Name.RESPONDER_READ_DEPTH;
import static io.verbena.base.QueuePairAttributes.Name.RETRY_COUNT;
import static io.verbena.base.QueuePairAttributes.Name.RNR_RETRY_COUNT;
import static io.verbena.base.QueuePairAttributes.Name.ROUTE;
import static io.verbena.base.QueuePairAttributes.Name.SEND_PSN;
import static io.verbena.base.QueuePairAttributes.Name.TIMEOUT;
import static io.verbena.base.QueuePairState.ERROR;
import static io.verbena.base.QueuePairState.INIT;
import static io.verbena.base.QueuePairState.RESET;
import static io.verbena.base.QueuePairState.RTR;
import static io.verbena.base.QueuePairState.RTS;
import static io.verbena.base.QueuePairState.SQD;
import static io.verbena.base.QueuePairState.SQE;

import io.verbena.base.QueuePairAttributes;
import io.verbena.base.QueuePairAttributes.Name;
import io.verbena.base.QueuePairState;
import io.verbena.base.QueuePairType;
import java.util.Arrays;
import java.util.List;
import java.util.Set;
import java.util.stream.Stream;

/** The queue pair state machine: which transitions exist, and which attributes each requires or allows. */
final class QueuePairTransitions {
    private record Rule(QueuePairState from, QueuePairState to, List<Name> required, List<Name> optional) {}

    /** The rules for all queue pair types. Each type ignores the attributes that do not apply to it. */
    private static final List<Rule> RULES = List.of(
            new Rule(RESET, INIT, List.of(PORT, PARTITION_KEY_INDEX, QUEUE_KEY, ACCESS), List.of()),
            new Rule(INIT, INIT, List.of(), List.of(PORT, PARTITION_KEY_INDEX, QUEUE_KEY, ACCESS)),
            new Rule(
                    INIT,
                    RTR,
                    List.of(ROUTE, PATH_MTU, DESTINATION_QUEUE_PAIR, RECEIVE_PSN, RESPONDER_READ_DEPTH, MIN_RNR_TIMER),
                    List.of(PARTITION_KEY_INDEX, QUEUE_KEY, ACCESS)),
            new Rule(
                    RTR,
                    RTS,
                    List.of(SEND_PSN, REQUESTER_READ_DEPTH, TIMEOUT, RETRY_COUNT, RNR_RETRY_COUNT),
                    List.of(QUEUE_KEY, ACCESS, MIN_RNR_TIMER)),
            new Rule(RTS, RTS, List.of(), List.of(QUEUE_KEY, ACCESS, MIN_RNR_TIMER)),
            new Rule(RTS, SQD, List.of(), List.of()),
            new Rule(
                    SQD,
                    SQD,
                    List.of(),
                    List.of(
                            PARTITION_KEY_INDEX,
                            QUEUE_KEY,
                            ACCESS,
                            MIN_RNR_TIMER,
                            TIMEOUT,
                            RETRY_COUNT,
                            RNR_RETRY_COUNT)),
            new Rule(SQD, RTS, List.of(), List.of(QUEUE_KEY, ACCESS, MIN_RNR_TIMER)),
            new Rule(SQE, RTS, List.of(), List.of(QUEUE_KEY, ACCESS)));

    private static final Set<Name> UD_ATTRIBUTES = Set.of(PORT, PARTITION_KEY_INDEX, QUEUE_KEY, SEND_PSN);
    private static final Set<Name> UC_ATTRIBUTES =
            Set.of(PORT, PARTITION_KEY_INDEX, ACCESS, ROUTE, PATH_MTU, DESTINATION_QUEUE_PAIR, RECEIVE_PSN, SEND_PSN);

    private QueuePairTransitions() {}

    static void check(QueuePairType type, QueuePairState from, QueuePairState to, QueuePairAttributes attributes) {
        Rule rule = rulesFrom(from)
                .filter(candidate -> candidate.to == to)
                .findFirst()
                .orElseThrow(() ->
                        new IllegalStateException("A queue pair cannot go from %s to %s. From %s it can go to %s."
                                .formatted(
                                        from,
                                        to,
                                        from,
                                        rulesFrom(from).map(Rule::to).toList())));
        List<Name> missing = rule.required.stream()
                .filter(name -> has(type, name) && !attributes.has(name))
                .toList();
        String change = "%s to %s on an %s queue pair".formatted(from, to, type);
        if (!missing.isEmpty()) throw new IllegalArgumentException(change + " also needs " + missing + ".");
        List<Name> allowed = Stream.concat(rule.required.stream(), rule.optional.stream())
                .filter(name -> has(type, name))
                .toList();
        List<Name> surplus = attributes.names().stream()
                .filter(name -> !allowed.contains(name))
                .toList();
        if (!surplus.isEmpty()) {
            throw new IllegalArgumentException(change + " does not take " + surplus + ". It takes " + allowed + ".");
        }
    }

    private static Stream<Rule> rulesFrom(QueuePairState from) {
        // As in Linux, a queue pair in RESET has nothing to flush and cannot go to ERROR.
        QueuePairState[] exits = from == RESET ? new QueuePairState[] {RESET} : new QueuePairState[] {RESET, ERROR};
        return Stream.concat(
                RULES.stream().filter(rule -> rule.from == from),
                Arrays.stream(exits).map(exit -> new Rule(from, exit, List.of(), List.of())));
    }

    private static boolean has(QueuePairType type, Name name) {
        return switch (type) {
            case RC -> name != QUEUE_KEY;
            case UC -> UC_ATTRIBUTES.contains(name);
            case UD -> UD_ATTRIBUTES.contains(name);
        };
    }
}
