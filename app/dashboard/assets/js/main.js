// Starts each part. They meet in state.js, and live.js feeds that from the service.

import { startAlarm } from "./alarm.js";
import { startComparing } from "./compare.js";
import { startDetail } from "./detail.js";
import { startGauges } from "./gauges.js";
import { startKey } from "./key.js";
import { startKeyboard } from "./keyboard.js";
import { startLink } from "./link.js";
import { pollAll, startPolling } from "./live.js";
import { startMaps } from "./maps.js";
import { startPlayer } from "./player.js";
import { startSkill } from "./skill.js";
import { startStatus } from "./status.js";
import { startTimeline } from "./timeline.js";
import { startToolbar } from "./toolbar.js";
import { startWatches } from "./watches.js";

startLink();
startKey(pollAll);
startPolling();
startStatus();
startAlarm();
startToolbar();
startComparing();
startPlayer();
startMaps();
startTimeline();
startDetail();
startWatches();
startGauges();
startSkill();
startKeyboard();
