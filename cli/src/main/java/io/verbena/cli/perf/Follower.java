package io.verbena.cli.perf;

import io.verbena.cli.support.CommandFailure;
import io.verbena.cli.support.HostPort;
import io.verbena.cli.support.Patience;
import io.verbena.cli.support.Tcp;
import java.io.IOException;
import java.io.PrintWriter;
import java.net.ServerSocket;
import java.util.Arrays;
import java.util.Set;
import java.util.stream.Collectors;

/** The listening end. It plays its part in whatever one leader asks for, and ends when that leader does. */
final class Follower {
    private Follower() {}

    static void run(HostPort address, Setup own, PrintWriter messages) throws IOException {
        try (Conversation leader = awaitLeader(address, own, messages)) {
            try {
                Setup setup = own.following(leader.listen());
                Set<Plan.Layer> layers = Arrays.stream(leader.listen().split(" ", -1))
                        .map(test -> Plan.Test.parse(test).layer())
                        .collect(Collectors.toSet());
                try (var session = new Session(setup, layers, leader, false, messages)) {
                    leader.say(Leader.READY);
                    for (String test = leader.listen(); !test.equals(Leader.END); test = leader.listen()) {
                        follow(
                                session,
                                new Plan(
                                        Plan.Test.parse(test),
                                        Long.parseLong(leader.listen()),
                                        Boolean.parseBoolean(leader.listen())),
                                leader);
                    }
                }
            } catch (RuntimeException failure) {
                leader.reportFailure(failure);
                throw failure;
            }
        }
    }

    private static Conversation awaitLeader(HostPort address, Setup own, PrintWriter messages) throws IOException {
        var patience = new Patience(own.options().connectTimeout());
        try (ServerSocket listener = Tcp.listen(address, messages)) {
            while (true) {
                var caller = new Conversation(Tcp.accept(listener, patience), patience);
                try {
                    caller.greet(own.secret(), false);
                    return caller;
                } catch (CommandFailure _) {
                    messages.println(
                            "turned away " + caller.socket.getInetAddress().getHostAddress()
                                    + ", which is not a `verbena perf` with this secret");
                    messages.flush();
                    caller.close();
                }
            }
        }
    }

    private static void follow(Session session, Plan plan, Conversation leader) {
        try (Exercise exercise = session.open(plan)) {
            leader.say(Leader.READY);
            for (String round = leader.listen(); !round.equals(Leader.END); round = leader.listen()) {
                if (round.equals(Leader.BACKGROUND)) {
                    leader.say(Long.toString(Background.cpuNanos()));
                    continue;
                }
                playRound(exercise, Long.parseLong(round), leader);
            }
        }
    }

    private static void playRound(Exercise exercise, long operations, Conversation leader) {
        leader.say(Leader.READY);
        try {
            exercise.follow(operations);
        } catch (CommandFailure failure) {
            throw leader.explanationOr(failure);
        }
        leader.say(Leader.READY);
    }
}
