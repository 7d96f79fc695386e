package io.verbena.internal.connection;

import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.internal.access.InternalAccess;
import io.verbena.internal.channel.QueuePairs;
import io.verbena.internal.runtime.Platform;
import io.verbena.transport.Context;
import io.verbena.transport.Secret;
import io.verbena.transport.Testbed;
import io.verbena.verbs.QueuePairOptions;
import java.time.Duration;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.Random;
import java.util.UUID;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import org.junit.jupiter.api.Test;

class HandshakeTest {
    private static final Secret SECRET = Secret.of("sesame");

    private final HandshakeCredentials caller = party();
    private final HandshakeCredentials answerer = party();

    private static HandshakeCredentials party() {
        return new HandshakeCredentials(
                HandshakeCredentials.Service.MESSAGING,
                Platform.real(),
                Testbed.options().secret(SECRET).build());
    }

    @Test
    void theBytesOfAGreetingAreFixed() {
        var greeting = new HandshakeMessage(
                HandshakeMessage.Step.ACKNOWLEDGEMENT,
                1,
                new UUID(0, 1),
                new UUID(0, 2),
                new UUID(0, 3),
                new UUID(0, 4),
                HandshakeFields.NONE.with(9, "hi", 9));
        String ids = IntStream.rangeClosed(1, 4).mapToObj("%032x"::formatted).collect(Collectors.joining());

        assertThat(HexFormat.of().formatHex(greeting.encode(null)))
                .isEqualTo("5652424e" + "02" + "02" + "0067" + "0001" + "0".repeat(16) + ids + "0900026869"
                        + "0".repeat(32));
    }

    @Test
    void aRecordedOfferDoesNotAnswerANewChallenge() {
        HandshakeAuthenticator call = HandshakeAuthenticator.ofCaller(caller, answerer.identity);
        HandshakeMessage hello = answerer.read(call.encode(HandshakeMessage.Step.HELLO, HandshakeFields.NONE))
                .message();
        HandshakeAuthenticator first = HandshakeAuthenticator.ofListener(answerer, hello);
        assertThat(call.accepts(caller.read(first.encode(HandshakeMessage.Step.ACKNOWLEDGEMENT, HandshakeFields.NONE))))
                .isTrue();
        HandshakeMessage.Received offer = answerer.read(call.encode(HandshakeMessage.Step.OFFER, HandshakeFields.NONE));

        assertThat(first.accepts(offer)).isTrue();
        assertThat(HandshakeAuthenticator.ofListener(answerer, hello).accepts(offer))
                .isFalse();
    }

    @Test
    void aLaterVersionWithNewFeaturesAndFieldsIsUnderstood() {
        byte[] bytes = new HandshakeMessage(
                        HandshakeMessage.Step.HELLO,
                        1,
                        new UUID(0, 1),
                        HandshakeMessage.NOBODY,
                        new UUID(0, 3),
                        HandshakeMessage.NOBODY,
                        HandshakeFields.NONE.with(1, 7).with(200, new byte[50]))
                .encode(null);
        bytes[4] = 9;
        bytes[17] = 1;

        assertThat(HandshakeMessage.decode(bytes, null).message().fields().number(1))
                .isEqualTo(7);
    }

    @Property
    void noDamagedGreetingPassesOrCrashesItsReader(@ForAll long seed) {
        var random = new Random(seed);
        byte[] sound = HandshakeAuthenticator.ofCaller(caller, answerer.identity)
                .encode(HandshakeMessage.Step.HELLO, HandshakeFields.NONE.with(1, new byte[random.nextInt(40)]));
        byte[] damaged = Arrays.copyOf(sound, random.nextBoolean() ? sound.length : random.nextInt(1, 200));
        damaged[random.nextInt(damaged.length)] ^= (byte) random.nextInt(1, 256);

        HandshakeMessage.Received received = answerer.read(damaged);
        assertThat(received == null || answerer.objectionTo(received) != null).isTrue();
    }

    @Test
    void aPeersTextCannotForgeALineOfALog() {
        HandshakeRefusal refusal = HandshakeRefusal.in(
                HandshakeRefusal.forGood("no\nSEVERE:\u001b[2J\u2028yes").fields());

        assertThat(refusal.reason()).isEqualTo("no SEVERE:?[2J?yes");
    }

    @Property
    void aQueuePairOutlastsThePeerTimeoutButNotByMuch(@ForAll long seed) {
        long nanos = (long) Math.pow(10, new Random(seed).nextDouble(7, 13.6));
        try (var bed = new Testbed(Testbed.Kind.SIMULATED)) {
            Context context = bed.newContext(Testbed.options().peerTimeout(Duration.ofNanos(nanos)));
            QueuePairOptions options = QueuePairs.optionsFor(
                            InternalAccess.contextState(context)
                                    .adapters
                                    .devices()
                                    .getFirst(),
                            context.options())
                    .build();

            assertThat((4096L << options.timeout()) * (options.retryCount() + 1))
                    .isBetween(nanos, nanos * 143 / 100);
        }
    }
}
