"""The pages' routes."""

from django.urls import path

from clusters import selftest
from experiments.queries.runs import ACTIONS
from experiments.services import actions
from portal.web import (
    accounts,
    annotations,
    api_reference,
    attach,
    bulk_actions,
    code,
    compare,
    connect,
    continuing,
    deletion,
    drafts,
    environments,
    evaluating,
    experiment,
    export,
    files,
    home,
    imports,
    logs,
    notifications,
    number_picker,
    plotly,
    profile,
    projects,
    run,
    saved_templates,
    submit,
    tokens,
)

_ACTIONS = {
    "cancel": {"permission": "edit", "action": actions.cancel},
    "pause": {"permission": "edit", "action": actions.pause},
    "resume": {"permission": "operate", "action": actions.resume},
    "rerun": {"permission": "operate", "action": actions.rerun_failed},
}

urlpatterns = [
    # Home
    path("", home.home, name="home"),
    path("session/", drafts.session, name="session"),
    # Submitting
    path("experiments/new/", submit.submit, name="submit"),
    path("experiments/new/preview/", submit.preview, name="submit-preview"),
    path("experiments/new/table/", submit.table, name="submit-table"),
    path("experiments/new/sift/", submit.select_files, name="submit-sift"),
    path("attach/", attach.attach_page, name="attach"),
    path("experiments/import/", imports.import_page, name="import"),
    path("templates/", saved_templates.template_list, name="templates"),
    path("templates/<int:pk>/rename/", saved_templates.rename, name="template-rename"),
    path("templates/<int:pk>/delete/", saved_templates.delete, name="template-delete"),
    # An experiment
    path("experiments/<int:pk>/", experiment.experiment_page, name="experiment"),
    *(
        path(f"experiments/<int:pk>/{name}/", experiment.act, options, name=f"experiment-{name}")
        for name, options in _ACTIONS.items()
    ),
    path("experiments/<int:pk>/extend/", experiment.extend, name="experiment-extend"),
    path("experiments/<int:pk>/evaluate/", evaluating.evaluate, name="experiment-evaluate"),
    path(
        "experiments/<int:pk>/objective/", experiment.change_objective, name="experiment-objective"
    ),
    path("experiments/<int:pk>/notes/", annotations.experiment_notes, name="experiment-notes"),
    path("experiments/<int:pk>/tags/", annotations.tags, name="experiment-tags"),
    *(
        path(
            f"experiments/<int:pk>/{name}/",
            annotations.archive,
            {"archived": to},
            f"experiment-{name}",
        )
        for name, to in {"archive": True, "unarchive": False}.items()
    ),
    path("experiments/<int:pk>/settings/", annotations.settings_page, name="experiment-settings"),
    path("experiments/<int:pk>/rename/", annotations.rename, name="experiment-rename"),
    path("experiments/<int:pk>/move/", annotations.move, name="experiment-move"),
    path("experiments/<int:pk>/delete/", deletion.delete_page, name="experiment-delete"),
    *code.urlpatterns,
    # An experiment's table of runs
    *(
        path(
            f"experiments/<int:pk>/runs/{verb}/",
            bulk_actions.act,
            {"verb": verb},
            name=f"experiment-runs-{verb}",
        )
        for verb in ACTIONS
    ),
    path("experiments/<int:pk>/runs/open/", bulk_actions.open_in, name="experiment-runs-open"),
    path("experiments/<int:pk>/export/", export.runs, name="experiment-export"),
    path("experiments/<int:pk>/export/points/", export.points, name="experiment-export-points"),
    # A run
    path("runs/<int:pk>/", run.run_page, name="run"),
    path("runs/<int:pk>/export/", export.run_points, name="run-export"),
    path("runs/<int:pk>/cancel/", run.cancel, name="run-cancel"),
    path("runs/<int:pk>/continue/", continuing.continue_run, name="run-continue"),
    path("runs/<int:pk>/rerun/", run.rerun, name="run-rerun"),
    path("runs/<int:pk>/logs/<int:log>/", logs.window, name="run-log"),
    path("runs/<int:pk>/logs/<int:log>/download/", logs.download, name="run-log-download"),
    path("runs/<int:pk>/logs/search/", logs.search, name="run-log-search"),
    path("runs/<int:pk>/files/", files.section, name="run-files"),
    path("runs/<int:pk>/files/<int:fetch>/", files.download, name="run-file"),
    path("runs/<int:pk>/notes/", annotations.run_notes, name="run-notes"),
    # A run's number picker
    path("runs/<int:pk>/logs/<int:log>/numbers/", number_picker.lines, name="run-numbers"),
    path(
        "runs/<int:pk>/logs/<int:log>/numbers/preview/",
        number_picker.preview,
        name="run-numbers-preview",
    ),
    path("runs/<int:pk>/numbers/add/", number_picker.add, name="run-numbers-add"),
    path("runs/<int:pk>/numbers/remove/", number_picker.remove, name="run-numbers-remove"),
    path("runs/<int:pk>/numbers/progress/", number_picker.progress, name="run-numbers-progress"),
    # Comparing and charts
    path("compare/", compare.compare_page, name="compare"),
    path("plotly/<str:version>/plotly.min.js", plotly.script, name="plotly"),
    # Projects
    path("projects/", projects.project_list, name="projects"),
    path("projects/<int:pk>/", projects.project_page, name="project"),
    path("projects/<int:pk>/change/", projects.change, name="project-change"),
    path("projects/<int:pk>/delete/", projects.delete, name="project-delete"),
    path("projects/<int:pk>/members/add/", projects.add_member, name="project-add-member"),
    path("projects/<int:pk>/members/role/", projects.set_role, name="project-set-role"),
    path("projects/<int:pk>/members/remove/", projects.remove_member, name="project-remove-member"),
    # Cluster accounts
    path("accounts/", accounts.account_list, name="accounts"),
    path("accounts/<int:pk>/", accounts.account_page, name="account"),
    path("accounts/<int:pk>/activity/", accounts.activity, name="account-activity"),
    path(
        "accounts/<int:pk>/test/", accounts.start, {"kind": selftest.SELF_TEST}, name="account-test"
    ),
    path(
        "accounts/<int:pk>/sign-in/",
        accounts.start,
        {"kind": selftest.SIGN_IN},
        name="account-sign-in",
    ),
    path("accounts/<int:pk>/settings/", accounts.save_settings, name="account-settings"),
    path("accounts/<int:pk>/key/", accounts.upload_key, name="account-key"),
    path("accounts/<int:pk>/new-key/", accounts.generate_key, name="account-new-key"),
    path("accounts/<int:pk>/certificate/", accounts.save_certificate, name="account-certificate"),
    path("accounts/<int:pk>/delete/", accounts.delete, name="account-delete"),
    path("connect/", connect.start, name="connect"),
    path("accounts/<int:pk>/connect/", connect.page, name="account-connect"),
    path("accounts/<int:pk>/connect/advance/", connect.advance, name="account-advance"),
    path("accounts/<int:pk>/connect/discard/", connect.discard, name="account-discard"),
    path("accounts/<int:pk>/connect/first-job/", connect.first_job, name="account-first-job"),
    path("profile/environments/", environments.environment_list, name="environments"),
    path(
        "profile/environments/<int:pk>/", environments.environment_page, name="personal-environment"
    ),
    path(
        "profile/environments/<int:pk>/delete/",
        environments.delete,
        name="personal-environment-delete",
    ),
    path("accounts/requests/<int:pk>/answer/", accounts.answer, name="request-answer"),
    # The profile, and the API's reference
    path("profile/", profile.profile_page, name="profile"),
    path("profile/notifications/", notifications.notifications_page, name="notifications"),
    path("profile/notifications/test/", notifications.send_test, name="notifications-test"),
    path("profile/tokens/", tokens.token_list, name="tokens"),
    path("profile/tokens/<int:pk>/revoke/", tokens.revoke, name="token-revoke"),
    path("api/", api_reference.reference, name="api-reference"),
]
