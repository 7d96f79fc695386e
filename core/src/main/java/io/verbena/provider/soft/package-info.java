/**
 * The parts of a NIC that every software provider needs: keys, work queues, completion queues, events, and a service
 * thread that takes over from a user who is not polling. Each provider adds its own means of carrying requests.
 */
package io.verbena.provider.soft;
