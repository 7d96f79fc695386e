package io.verbena.cli.inspect;

import io.verbena.base.Capability;
import io.verbena.base.RdmaException;
import io.verbena.cli.conformance.ConformanceChecks;
import io.verbena.cli.perf.TransportChecks;
import io.verbena.cli.support.CheckResult;
import io.verbena.cli.support.CheckResult.Severity;
import io.verbena.cli.support.CommandFailure;
import io.verbena.cli.support.DeviceChoice;
import io.verbena.cli.support.DeviceSetup;
import io.verbena.transport.ContextOptions;
import io.verbena.verbs.Device;
import io.verbena.verbs.LocalPath;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.ProtocolException;
import java.util.ArrayList;
import java.util.List;

/** The steps of {@code doctor --full}, in order. Between two hosts both ends take the same steps, the caller first. */
final class FullCheck {
    private static final String TRANSPORTS = "Transports, with every byte checked, which lowers the figures";
    private static final CheckResult NOT_TESTED =
            new CheckResult(Severity.NOTE, "transports", "not tested. Mend the failure above, and run this again.");

    private final ContextOptions options;
    private final List<CheckResult> hostChecks;
    private final double seconds;
    private final DoctorReport report;
    private List<String> facts = List.of();
    private boolean isUsable;
    private boolean hasAtomics;

    /** Connects to the other doctor, and holds the conversation. */
    @FunctionalInterface
    interface Connector {
        void converse(DoctorConnection.Conversation conversation) throws InterruptedException;
    }

    /** The options name the device. */
    FullCheck(ContextOptions options, List<CheckResult> hostChecks, double seconds, DoctorReport report) {
        this.options = options;
        this.hostChecks = new ArrayList<>(hostChecks);
        this.seconds = seconds;
        this.report = report;
    }

    void runAlone() throws InterruptedException {
        describeHost("This host");
        if (!isUsable) {
            report.add(NOT_TESTED);
            return;
        }
        report.heading("Conformance");
        ConformanceChecks.run(DeviceSetup.onThisHost(options.device(), options), report::add);
        report.heading(TRANSPORTS);
        try {
            new TransportChecks(options, hasAtomics, seconds, report::add).runOnThisHost();
        } catch (IOException failure) {
            throw new CommandFailure(
                    "Cannot run a peer process (%s). Try --listen and HOST:PORT by hand."
                            .formatted(failure.getMessage()),
                    failure);
        }
    }

    /** An end whose device is unusable still connects, so that both reports give the reason. */
    void runWithPeer(boolean isCaller, Connector connector) throws InterruptedException {
        describeHost("This host, the " + roleOf(isCaller));
        connector.converse(peer -> {
            try {
                converse(peer, isCaller);
            } catch (UncheckedIOException failure) {
                throw failure.getCause();
            }
        });
    }

    private static String roleOf(boolean isCaller) {
        return isCaller ? "caller" : "listener";
    }

    private void describeHost(String title) {
        report.heading(title);
        DeviceSetup setup = DeviceSetup.onThisHost(options.device(), options);
        facts = HostFacts.of(setup);
        facts.forEach(report::fact);
        hostChecks.add(openDevice(setup));
        hostChecks.forEach(report::add);
    }

    private CheckResult openDevice(DeviceSetup setup) {
        try (Device device = setup.open()) {
            LocalPath path = device.choosePath(setup.pathOptions());
            var _ = setup.partitionKeyIndex(device);
            if (!device.supports(Capability.CONNECT_BY_ADDRESS))
                throw new CommandFailure(
                        "It runs iWARP, which --full does not test. Try it with `verbena rping` and `verbena perf msg-lat stream-bw`.");
            hasAtomics = device.supports(Capability.ATOMICS);
            isUsable = true;
            return new CheckResult(Severity.OK, setup.name(), "opens on " + path);
        } catch (RdmaException | CommandFailure | IllegalArgumentException failure) {
            return new CheckResult(Severity.FAIL, setup.name(), CommandFailure.describe(failure));
        }
    }

    private void converse(DoctorConnection peer, boolean isCaller) throws IOException, InterruptedException {
        peer.writeText(DeviceChoice.forRemoteEnd(options.device()));
        peer.out.writeBoolean(isUsable);
        peer.out.writeBoolean(hasAtomics);
        peer.out.writeDouble(seconds);
        String peerDevice = peer.readText();
        boolean isPeerUsable = peer.in.readBoolean();
        boolean hasPeerAtomics = peer.in.readBoolean();
        double peerSeconds = peer.in.readDouble();
        if (!(peerSeconds > 0 && peerSeconds <= FullCheckFlags.MAX_SECONDS))
            throw new ProtocolException("its --seconds is out of range");
        // An end is silent during a check, so the other end waits for longer than any check may take.
        peer.stream.setReadTimeout(TransportChecks.deadlineFor(options, isCaller ? seconds : peerSeconds)
                .multipliedBy(2));

        var exchange = new ReportExchange(peer, report);
        if (isCaller) sendHost(exchange);
        report.heading("The other host, the " + roleOf(!isCaller));
        exchange.receiveSection(options);
        if (!isCaller) sendHost(exchange);

        for (boolean isCallersTurn : List.of(true, false)) {
            boolean isOwnTurn = isCallersTurn == isCaller;
            if (!(isOwnTurn ? isUsable : isPeerUsable)) continue;
            report.heading("Conformance within the " + roleOf(isCallersTurn));
            if (isOwnTurn) {
                ConformanceChecks.run(
                        new DeviceSetup(options.device(), peer.dataAddress, options), exchange::addToBoth);
                exchange.endSection();
            } else {
                exchange.receiveSection(options);
            }
        }
        if (!isUsable || !isPeerUsable || !checkPath(peer, isCaller, peerDevice)) {
            report.add(NOT_TESTED);
            return;
        }

        report.heading(TRANSPORTS);
        if (isCaller) {
            new TransportChecks(options, hasAtomics && hasPeerAtomics, seconds, exchange::addToBoth)
                    .runAgainst(exchange::startServer);
            exchange.endSection();
        } else {
            exchange.receiveSection(options);
        }
    }

    private void sendHost(ReportExchange exchange) throws IOException {
        for (String fact : facts) exchange.sendFact(fact);
        for (CheckResult result : hostChecks) exchange.sendResult(result);
        exchange.endSection();
    }

    /** Returns whether the path works. On one that does not, each transport would only wait for its timeout. */
    private boolean checkPath(DoctorConnection peer, boolean isCaller, String peerDevice)
            throws IOException, InterruptedException {
        report.heading("Path from the caller to the listener");
        List<CheckResult> results = isCaller
                ? List.of(new PathChecks(peer, options)
                        .runBetween(DeviceChoice.forRemoteEnd(options.device()), peerDevice))
                : new DoctorListener(peer, options).serve();
        results.forEach(report::add);
        return results.stream().noneMatch(result -> result.severity() == Severity.FAIL);
    }
}
