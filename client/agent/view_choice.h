#ifndef MODCAST_CLIENT_AGENT_VIEW_CHOICE_H_
#define MODCAST_CLIENT_AGENT_VIEW_CHOICE_H_

#include "client/cache/cache_layout.h"
#include "client/cache/view_spec.h"
#include "client/protocol/requests.h"
#include "client/settings/settings.h"

namespace modcast {

// The kind of view in which `sender` runs `release` of `store`. It keeps the
// owner that it has, if it names one. Refuses a Python that is newer than
// modcast knows.
absl::StatusOr<ViewSpec> ChooseViewSpec(const Sender& sender,
                                        const Settings& settings,
                                        const std::string& store,
                                        const Digest& release,
                                        const CacheLayout& layout);

// Whether `owner` is `channel`, of any store.
bool IsOwnerOf(absl::string_view owner, absl::string_view channel);

// What a view keeps for a Python that is started in it with no variables: its
// release, and how the sender reaches the server, but for a token's text.
Environment VariablesToSave(const Sender& sender, const Settings& settings,
                            const Digest& release, const ViewSpec& spec);

}  // namespace modcast

#endif  // MODCAST_CLIENT_AGENT_VIEW_CHOICE_H_
